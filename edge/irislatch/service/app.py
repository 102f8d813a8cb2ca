"""The service, put together."""

from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from irislatch.service import decisions, exchange, screens, subjects
from irislatch.service.context import Service
from irislatch.service.origins import OriginCheck
from irislatch.service.problems import ErrorAnswer, answer_errors

PAGES = Path(__file__).parent / "pages"
ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorAnswer},
    "5XX": {"model": ErrorAnswer},
}


class Alive(BaseModel):
    status: Literal["ok"] = "ok"
    camera: Literal["ok", "failing", "none"]


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(
        title="irislatch",
        version=version("irislatch"),
        redoc_url=None,
        redirect_slashes=False,
        responses=ERRORS,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.service = service
    app.add_middleware(OriginCheck, settings=service.settings, metrics=service.metrics)
    answer_errors(app)
    for module in (decisions, subjects, exchange, screens):
        app.include_router(module.router, prefix="/v1")
    app.mount("/pages", StaticFiles(directory=PAGES))

    @app.get("/health", tags=["open"])
    def health() -> Alive:
        """503 if the store cannot be read."""
        with service.verifier.store.reading():
            if not service.settings.camera:
                return Alive(camera="none")
            return Alive(camera="failing" if service.kiosk.fault else "ok")

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/kiosk", include_in_schema=False)
    def kiosk() -> FileResponse:
        return FileResponse(PAGES / "kiosk.html")

    @app.get("/console", include_in_schema=False)
    def console() -> FileResponse:
        return FileResponse(PAGES / "console.html")

    @app.get("/", include_in_schema=False)
    def home() -> RedirectResponse:
        return RedirectResponse("/console")

    return app
