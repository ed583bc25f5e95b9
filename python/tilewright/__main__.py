from tilewright._command.cli import main

main(prog_name="tilewright")
