"""Logging a sweep in this process, which saves the seconds that a writer needs to load MLflow."""

from gpuacs.results.folder import REPORT, REPORT_MARK
from pipeline.tracking.experiment import Experiment
from tests.pipeline.sweeping import untracked, without_ray


def log_here(client, location, study, folder, *settings):
    """Run a study and log it. Its report is a stand-in, since drawing one is slow."""
    with untracked(study, folder, *settings) as session:
        without_ray(session)
        session.run()
        (folder / REPORT).write_text(REPORT_MARK)
        session.track()
    experiment = Experiment(client, session.study.name, location)
    for call in session.tracker.add.call_args_list:
        experiment.handle(call.args[0]())


class Store:
    def __init__(self, client, location, folder):
        self.client, self.location, self.folder = client, location, folder

    def log(self, study, *settings):
        log_here(self.client, self.location, study, self.folder, *settings)

    def experiment(self):
        return self.client.get_experiment_by_name("s")

    def runs(self, view=1):
        found = self.client.search_runs([self.experiment().experiment_id], run_view_type=view)
        return sorted(found, key=lambda run: run.info.run_name)

    def names(self):
        return [run.info.run_name for run in self.runs()]

    def steps(self, run):
        history = self.client.get_metric_history(run.info.run_id, "utility_by_repetition")
        return sorted(point.step for point in history)


def artifacts_of(project, run):
    """The folder from which a run's files are served."""
    (folder,) = project.glob(f"mlartifacts/*/*/{run.info.run_id}/artifacts")
    return folder
