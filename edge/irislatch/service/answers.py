"""What the routes take and give."""

from dataclasses import asdict
from typing import Literal

from pydantic import BaseModel, Field

from irislatch.core.decision import Decision, Outcome, Refusal
from irislatch.core.errors import Eye, Reason
from irislatch.service.problems import Problem


class Options(BaseModel, extra="forbid"):
    pass


class SourceOptions(Options):
    camera: bool = Field(False, description="Use the service's camera, and send no image.")


class SubjectOptions(SourceOptions):
    subject: str | None = Field(None, description="Required, here or as a field of the form.")

    def required_subject(self) -> str:
        if self.subject is None:
            raise Problem(422, "invalid", "subject: give it in the query or a multipart form")
        return self.subject


class Amendment(Options):
    consent: str | None = Field(None, description="The notice that the person agreed to.")
    purpose: str | None = None
    expires: str | None = Field(None, description="A date, a time, or never.")


class EnrollQuery(Amendment, SubjectOptions):
    eye: str | None = Field(None, description="left or right, from the subject's side.")
    add: bool = False
    replace: bool = False
    allow_duplicate: bool = False


class DecisionAnswer(BaseModel):
    outcome: Outcome
    subject: str | None = None
    reason: Reason | None = None
    advice: str | None = None
    missing_eye: Eye | None = None
    door: Literal["opened", "failed"] | None = None
    distance: float | None = Field(None, description="For admin keys only.")
    threshold: float | None = Field(None, description="For admin keys only.")

    @classmethod
    def of(cls, decision: Decision, with_scores: bool, **more: object) -> "DecisionAnswer":
        """Scores would let a caller climb towards a match, and count a subject's templates."""
        hidden = () if with_scores else ("distance", "threshold")
        return cls.model_validate(
            {k: v for k, v in asdict(decision).items() if k not in hidden} | more
        )


class EnrollAnswer(BaseModel):
    outcome: Literal["enrolled", "partial", "retry"]
    subject: str
    eye: Eye | Literal["both"] | None = None
    added: int = 0
    templates: int | None = None
    refused: list[Refusal] = []
    reason: Reason | None = None
    advice: str | None = None
    image: str | None = None
