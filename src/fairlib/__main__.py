from fairlib.apps.cli import main

main()
