from mock_computer.cli import main

main()
