// A study of one setting asks first how long it will take. If it has one run, it opens on that run's page.

studyPanel(wholePanel((study) => !study.isSweep));
runPanel(wholePanel((study) => study.runs.length === 1, (run) => run.study));
