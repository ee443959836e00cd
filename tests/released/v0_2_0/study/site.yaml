version: 1
env: {DATA_FOLDER: /data}
