"""The modes that a model function is called in."""


class LearnModeKeys:
    """The names that `contrib.learn` has for them."""

    TRAIN, EVAL, INFER = "train", "eval", "infer"

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in (cls.TRAIN, cls.EVAL, cls.INFER):
            raise ValueError(f"Invalid mode {key!r}.")


class ModeKeys:
    """The names that Estimator has for them."""

    TRAIN, EVAL, PREDICT = "train", "eval", "infer"
