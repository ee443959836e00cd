// Each time that the training was started.

const OWN = { took: ["Took", "From the job's start, or the program's, to its end."], lost: ["Lost time", "Since its last checkpoint."] };

studyPanel({
  title: "Starts",
  tip: "A requeued or resumed job has several. They are in starts.csv.",
  width: 7,
  draw({ watched: { starts } }) {
    const keys = ["start", "slurm_job", "took", "steps", "ending", "slurm_state", "lost_steps", "lost", "ranks", "hosts", "time"];
    return dataTable(starts, { keys, search: false, own: OWN });
  },
});
