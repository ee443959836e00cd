"""github.com/CharlesShang/TFFRCNN/issues/4: each step adds an operator to TensorFlow's graph."""

import tensorflow.compat.v1 as tf

import profsweep

tf.disable_eager_execution()
rate, weights = tf.Variable(0.01, trainable=False), tf.Variable(tf.ones((256, 256)))
train = tf.train.GradientDescentOptimizer(rate).minimize(tf.reduce_mean(tf.random.normal((2048, 256)) @ weights))
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(70_000):
        session.run(tf.assign(rate, 0.01))  # the cause
        session.run(train)
        profsweep.step()
