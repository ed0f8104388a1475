import sys, tensorflow as tf
t=tf.contrib.lookup.index_table_from_file(sys.argv[1]);s=tf.Session();s.run(t.init);print(s.run([t.size(),t.lookup(tf.constant(['cat','dog','emu']))]))
