command: "{{ python }} train.py"
profilers: [popvision]
resources: {ipus: 2}
kubernetes:
  image: graphcore/pytorch:3.3.0
  workdir: /code
  volumes: [{claim: data, mount: /code}]
  secrets: [tokens]
