/* Coordinates in the windows of convolutions and pools. */

typedef struct Point {
    int slice, row, column;
} Point;

/* Splits an output's coordinates off |index|, leaving the plane. */
INLINE Point split_off_output(int *index, const WindowArguments *window)
{
    Point output;
    output.column = split_off(index, window->axes[2].output);
    output.row = split_off(index, window->axes[1].output);
    output.slice = split_off(index, window->axes[0].output);
    return output;
}
