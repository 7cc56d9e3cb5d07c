"""How results look at the prompt and in Jupyter."""

from bayescheck.report.analysis import Display


class Displayed:
    def display(self) -> Display:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self.display())

    def _repr_html_(self) -> str:
        return self.display().html()
