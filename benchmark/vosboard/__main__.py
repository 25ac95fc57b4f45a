"""`python -m vosboard`."""

from vosboard.cli import main

if __name__ == "__main__":
    main()
