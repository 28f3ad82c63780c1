from mock_computer.cli import main

main(prog_name="mock-computer")
