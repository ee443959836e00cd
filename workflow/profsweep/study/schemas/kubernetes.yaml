# JSON Schema for the `kubernetes` block. With it, each capture is an IPUJob, so no key here may have a default.
title: "With this block, each capture is an IPUJob"
type: object
properties:
  image: &text {type: string, minLength: 1, title: "It needs the SDK, Python 3.8 or later, bash, tar, gzip and coreutils"}
  namespace: &name
    {type: string, pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?\Z', description: 'a name of lower-case letters, digits and dashes',
    title: The kubeconfig's unless set}
  context: {<<: *text, title: The kubeconfig's unless set}
  python: {<<: *text, title: The image's Python; `python3` unless set}
  workdir: &path {type: string, pattern: '^/', description: a path that starts with /,
    title: "A folder in the pod to run in, in place of `copy`; its changes need `--rerun`"}
  copy: {type: array, items: *text, title: "Up to 200 MB of the study's files, to run among; those of `watch` unless set"}
  volumes:
    title: "Each has `mount`, either `claim` or `host_path`, and perhaps `read_only`"
    type: array
    items:
      type: object
      description: '{claim: NAME, mount: /PATH} or {host_path: /PATH, mount: /PATH}'
      properties: {mount: *path, claim: *name, host_path: *path, read_only: {type: boolean}}
      required: [mount]
      oneOf: [{required: [claim]}, {required: [host_path]}]
  secrets: {type: array, items: *name,
    title: "Secrets whose keys become variables, since your shell's do not reach the pod"}
  pull_secret: {<<: *name, title: The secret for the image}
  labels: {type: object, additionalProperties: {type: string}, title: Labels of the job and pod}
  shm_gb: {type: number, exclusiveMinimum: 0, title: The size of `/dev/shm`; 10 unless set}
  start_minutes: {type: number, exclusiveMinimum: 0, x-not-captured: true,
    title: How long a job may wait for IPUs; 60 unless set}
  outage_minutes: {type: number, minimum: 0, x-not-captured: true, title: How long the API server may be away; 5 unless set}
