/* Coordinates in the windows of convolutions and pools. */

/* x is the column, y the row and z the slice. PoCL 7 and rusticl miscompile this as a struct. */
typedef int3 Point;

/* Splits an output's coordinates off |index|, leaving the plane. */
INLINE Point split_off_output(int *index, const WindowArguments *window)
{
    Point output;
    output.x = split_off(index, window->axes[2].output);
    output.y = split_off(index, window->axes[1].output);
    output.z = split_off(index, window->axes[0].output);
    return output;
}
