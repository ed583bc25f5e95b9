#error "Tilewright models the vector core's tensor API only, and not SIMT code"
