refold_part(cpu kernels/cpu USES refold_op)
