from thaipo.cli import main

main()
