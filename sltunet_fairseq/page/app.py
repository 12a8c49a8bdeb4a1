"""The page's controls and its server, on Gradio. All that would reach another machine is switched off."""

import os
import signal
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from ..api.model import Model
from ..errors import UserError, import_extra
from ..tasks import Task
from .answers import Answer, Upload, answer_text, answer_upload

KEPT_SECONDS = 3600  # for which uploads and results stay on the disk
WAITING_REQUESTS = 8
# The page's own names for the flags that messages mention.
CONTROLS = {
    "--frame-rate": "“Steps a second”",
    "--segment": "“Find the sentences”",
    "--spans": "“Times of the sentences”",
    "--tier": "“ELAN tier”",
    ", or add --allow-long if it is one sentence": "",
}
FIND, WHOLE = "Find the sentences", "It is one sentence"


def serve(model: Model, name: str, host: str, port: int, max_megabytes: int, say: Callable[[str], object]) -> None:
    """Runs until it is interrupted, and then removes all uploads."""
    with TemporaryDirectory(prefix="sltunet-serve-") as folder:
        for variable in [each for each in os.environ if each.startswith("GRADIO_")]:
            del os.environ[variable]  # they could share the page, or open other folders to it
        os.environ.update(GRADIO_TEMP_DIR=folder, GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
        gradio = import_extra("gradio", "serve")
        page = _Page(gradio, model, Path(folder)).build(name)
        try:
            _, address, _ = page.queue(max_size=WAITING_REQUESTS).launch(
                server_name=host,
                server_port=port,
                max_file_size=max_megabytes * 2**20,
                theme=gradio.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                share=False,
                ssr_mode=False,
                mcp_server=False,
                enable_monitoring=False,
                run_history=False,
                footer_links=[],
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise UserError(f"{host}, port {port}: cannot listen there; choose another --port or --host") from error
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are removed then too
        say(f"the page is at {address} (Ctrl-C stops it)")
        page.block_thread()


class _Page:
    def __init__(self, gradio: Any, model: Model, folder: Path) -> None:
        self._gradio, self._model, self._folder = gradio, model, folder

    def build(self, name: str) -> Any:
        gr, tasks = self._gradio, self._model.card.tasks
        with gr.Blocks(analytics_enabled=False, title="sltunet", delete_cache=(KEPT_SECONDS, KEPT_SECONDS)) as page:
            gr.HTML(name, html_template="<h1>Sign language translation</h1><p>Model: {{value}}</p>", js_on_load=None)
            with gr.Row():
                with gr.Column(scale=1):
                    actions = [self._recording_tab()] if any(task.signed for task in tasks) else []
                    actions += [self._gloss_tab()] if Task.GLOSS2TEXT in tasks else []
                    downloads = gr.File(label="Downloads", file_count="multiple", interactive=False, visible=False)
                with gr.Column(scale=2):
                    view = gr.HTML({}, min_height=200, apply_default_css=False, **_view_parts())
            if not actions:
                raise UserError(f"{name}: translates neither signing nor glosses; use `sltunet translate`")
            for button, respond, inputs in actions:
                # One request at a time, since they share the model.
                button.click(respond, inputs, [view, downloads], concurrency_id="model", show_progress_on=view)
        return page

    def _recording_tab(self) -> tuple[Any, Callable[..., Any], list[Any]]:
        gr = self._gradio
        with gr.Tab("Recording"):
            recording = gr.File(label="A video, a pose file or features", elem_id="recording", height=130)
            mode = gr.Radio([FIND, WHOLE], value=FIND, show_label=False)
            rate = gr.Textbox(label="Steps a second", info="Only for arrays, if the model does not know it")
            with gr.Accordion("Times of the sentences", open=False):
                spans = gr.File(label="An ELAN file, subtitles or a table", elem_id="spans", height=130)
                tier = gr.Textbox(label="ELAN tier")
            button = gr.Button("Translate the recording", variant="primary")

        def respond(file: str, mode: str, rate: str, spans: str, tier: str, bar: Any = gr.Progress()) -> Any:  # noqa: B008
            def answer() -> Answer:
                if not file:
                    raise UserError("Choose a file first.")
                bar(0, desc="Reading the recording")
                upload = Upload(Path(file), Path(spans) if spans else None, tier or None, _rate(rate), mode == WHOLE)
                return answer_upload(self._model, upload, self._folder, lambda *counts: bar(counts, unit="sentences"))

            return self._shown(answer, [file, spans])

        return button, respond, [recording, mode, rate, spans, tier]

    def _gloss_tab(self) -> tuple[Any, Callable[..., Any], list[Any]]:
        gr = self._gradio
        with gr.Tab("Glosses"):
            glosses = gr.Textbox(label="Glosses, one sentence to a line", lines=4)
            button = gr.Button("Translate the glosses", variant="primary")

        def respond(text: str) -> Any:
            return self._shown(lambda: answer_text(self._model, text or "", self._folder), [])

        return button, respond, [glosses]

    def _shown(self, answer: Callable[[], Answer], uploads: list[str]) -> tuple[dict[str, Any], Any]:
        """The view's content, and the downloads."""
        try:
            found = answer()
        except UserError as error:
            return {"problem": _in_the_pages_words(str(error), uploads)}, self._gradio.File(None, visible=False)
        content = {
            "results": [result.to_json() for result in found.results],
            "duration": found.duration,
            "video": found.video and f"gradio_api/file={quote(str(found.video))}",
            "figure": found.figure and vars(found.figure),
        }
        return content, self._gradio.File([str(file) for file in found.files], visible=True)


def _view_parts() -> dict[str, str]:
    folder = files(__package__) / "templates"
    names = {"html_template": "view.html", "css_template": "view.css", "js_on_load": "view.js"}
    return {part: (folder / name).read_text("utf-8") for part, name in names.items()}


def _rate(typed: str | None) -> float | None:
    if not typed or not typed.strip():
        return None
    try:
        return float(typed.replace(",", "."))
    except ValueError as error:
        raise UserError(f"“Steps a second” takes a number, such as 25, not {typed!r}.") from error


def _in_the_pages_words(message: str, uploads: list[str]) -> str:
    for upload in filter(None, uploads):
        message = message.replace(upload, Path(upload).name)
    for flag, control in CONTROLS.items():
        message = message.replace(flag, control)
    return message
