/* Interpolates along the middle axis of [outer, inputs, inner]. Each output has a row of |sources| and |weights|. */
KERNEL resample(const ResampleArguments resample, global const long *restrict sources,
                global const X_VALUE *restrict weights, global const X_STORED *restrict x, global Y_STORED *restrict y)
{
    FOR_EACH_ITEM (index, resample.count) {
        int outer = index;
        int inner = split_off(&outer, resample.inner), output = split_off(&outer, resample.outputs);
        X_VALUE sum = 0;
        for (int tap = output * resample.taps; tap < (output + 1) * resample.taps; tap++) {
            int line = outer * resample.inputs + (int)sources[tap];
            sum += weights[tap] * X_LOAD(x[line * resample.inner.value + inner]);
        }
        y[index] = Y_STORE(sum);
    }
}
