// A sweep asks first which setting is fastest, and then how long that one will take.

studyPanel(wholePanel((study) => study.isSweep));
