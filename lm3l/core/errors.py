"""What the package raises and warns with."""


class InputError(ValueError):
    """A mistake that the user can mend, told in one sentence.

    `flag` is the command-line option that carries out the remedy. The dashboard
    leaves it out and shows the sentence beside the matching control.
    """

    def __init__(self, sentence: str, flag: str | None = None) -> None:
        super().__init__(sentence)
        self.flag = flag


class FitWarning(UserWarning):
    """A fit finished, but not quite as it was asked for."""
