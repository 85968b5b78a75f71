"""A lexicon, or any other model -> MLflow registry."""

from groupcap import registry
from groupcap.commands import takes
from groupcap.commands.models import resolve_model
from groupcap.options import RegisterOptions
from groupcap.progress import Stopwatch
from groupcap.summaries import RegisterSummary


@takes(RegisterOptions)
def register(options: RegisterOptions) -> RegisterSummary:
    """Make `model`, with these phrases and barred words, the next version of `name` in MLflow."""
    clock, name = Stopwatch(), options.name
    registry.check_name(name)
    resolved = resolve_model(options.model, options.phrases, options.barred)
    config = {"source": resolved.name, "kind": resolved.kind, "encoder": resolved.encoder.name}
    with registry.ResumableRun(name, f"{name}-{resolved.digest}", config) as run:
        uri = run.register(resolved, name)
    return RegisterSummary(model=uri, source=resolved.name, seconds=clock.seconds())
