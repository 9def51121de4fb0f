"""Run the command as `python -m cdmjax`."""

from cdmjax.cli.main import main

if __name__ == "__main__":
    main()
