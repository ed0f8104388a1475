import sys, tensorflow as tf
print(tf.Session().run(tf.decode_csv(open(sys.argv[1],'rb').read().splitlines(True),[[0.],[0],['']])))
