from irislatch.cli import main

main()
