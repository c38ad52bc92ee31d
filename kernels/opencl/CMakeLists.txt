refold_part(opencl kernels/opencl USES refold_op)
