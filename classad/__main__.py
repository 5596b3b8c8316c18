from classad.cli import main

main()
