# JSON Schema for the `kubernetes` block. With it, each capture is an IPUJob, so no key here may have a default.
type: object
properties:
  image: &text {type: string, minLength: 1}
  namespace: &name
    {type: string, pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?\Z', description: 'a name of lower-case letters, digits and dashes'}
  context: *text
  python: *text
  workdir: &path {type: string, pattern: '^/', description: a path that starts with /}
  copy: {type: array, items: *text}
  volumes:
    type: array
    items:
      type: object
      description: '{claim: NAME, mount: /PATH} or {host_path: /PATH, mount: /PATH}'
      properties: {mount: *path, claim: *name, host_path: *path, read_only: {type: boolean}}
      required: [mount]
      oneOf: [{required: [claim]}, {required: [host_path]}]
  secrets: {type: array, items: *name}
  pull_secret: *name
  labels: {type: object, additionalProperties: {type: string}}
  shm_gb: {type: number, exclusiveMinimum: 0}
  start_minutes: {type: number, exclusiveMinimum: 0, x-not-captured: true}
  outage_minutes: {type: number, minimum: 0, x-not-captured: true}
