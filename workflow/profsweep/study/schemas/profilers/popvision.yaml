# JSON Schema for the `popvision` block of config.yaml.
title: Options of Poplar's profile
type: object
properties:
  system_analyser: {type: boolean, title: Also writes a `.pvti` file}
  runs: {type: integer, minimum: 1, title: Runs of each program to record; 2 unless set}
  check_ipus: {type: boolean, title: "Set it false for the IPU Model, or if `poprun` creates the partition"}
  sample_seconds: {type: number, minimum: 0, title: "The interval of `gc-monitor`; 1 unless set, and 0 for none"}
  python: {type: string, minLength: 1, title: "The Python that has `pva`, if not the program's"}
  export_minutes: {type: number, exclusiveMinimum: 0, title: Time for `pva` to read one profile; 5 unless set}
