"""Counts and times for Prometheus. No label ever names a person."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from irislatch.core.errors import Reason

BUCKETS = (0.005, 0.01, 0.015, 0.03, 0.06, 0.15, 0.5, 2, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._answers = Counter(
            "irislatch_requests", "Answers", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "irislatch_request_seconds",
            "Time to answer",
            ["route"],
            registry=registry,
            buckets=BUCKETS,
        )
        self._decisions = Counter(
            "irislatch_decisions", "Decisions", ["kind", "outcome"], registry=registry
        )
        self._retries = Counter(
            "irislatch_retries", "Retries, by their reason", ["kind", "reason"], registry=registry
        )

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._answers.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def decided(self, kind: str, outcome: str) -> None:
        self._decisions.labels(kind, outcome).inc()

    def retried(self, kind: str, reason: Reason) -> None:
        self._retries.labels(kind, reason).inc()
