from tilewright._cli import main

main(prog_name="tilewright")
