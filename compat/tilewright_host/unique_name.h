// Names the variable whose initialiser makes a registration.
#pragma once

#define TW_PASTE(a, b) a##b
#define TW_NUMBERED(name, number) TW_PASTE(name, number)
#define TW_UNIQUE_NAME TW_NUMBERED(tilewright_registration_, __COUNTER__)
