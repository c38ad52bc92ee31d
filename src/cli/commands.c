#include "cli/commands.h"

#include <stddef.h>

const char program_summary[] = "fold the reshape chains of ONNX and Paddle models, and verify the result";

const char model_details[] =
    "A model is a .onnx file, a Paddle program file, a Paddle path prefix, or a folder with one Paddle model.\n";

const char exit_details[] =
    "The exit status is 0 on success; 1 when the models differ or check finds an error; 2 for bad usage, an\n"
    "unreadable model, a target that cannot be met or a failed write; 3 when nothing could be verified.\n"
    "Unless it is 0, no file is changed.\n";

const Command commands[COMMAND_COUNT] = {
    [COMMAND_OPTIMIZE] =
        {"optimize",
         "IN OUT",
         2,
         "Fold a model, verify the result, and save it",
         "The result is read back, run beside IN at several sizes, and moved to OUT only if the two\n"
         "agree. OUT may be IN. A Paddle model is converted if OUT ends in .onnx, .pdmodel or .json.\n",
         {"optimize model.onnx folded.onnx", "optimize model.onnx folded.onnx --report report.html",
          "optimize model.onnx folded.onnx --dim batch=1 --explain"}},
    [COMMAND_VERIFY] = {"verify",
                        "A B",
                        2,
                        "Tell whether two models compute the same",
                        "Either may come from any tool. Valid inputs are found unaided. Options that change a\n"
                        "model's interface apply to A, so that it can be compared with a B that was made with them.\n",
                        {"verify model.onnx folded.onnx",
                         "verify model.onnx folded.onnx --test-shape image:1,3,48,320 --device cpu"}},
    [COMMAND_CHECK] = {"check",
                       "MODEL",
                       1,
                       "Tell whether every reshape can succeed, and at which sizes",
                       "Nothing is executed. A view that can never succeed is an error; one that needs certain\n"
                       "sizes is a warning or a note.\n",
                       {"check model.onnx", "check model.onnx --input-shape image:1,3,?,?"}},
    [COMMAND_INSPECT] = {"inspect",
                         "MODEL",
                         1,
                         "Show a model's inputs, outputs and operators",
                         "The shapes of outputs and nodes are inferred from the inputs, not read from the file.\n",
                         {"inspect model.onnx", "inspect model.onnx --graph"}},
    [COMMAND_RUN] = {"run",
                     "MODEL",
                     1,
                     "Execute a model",
                     "Without --input, the inputs are seeded random data of sizes that the model accepts.\n",
                     {"run model.onnx --input image=image.npy --output-dir results",
                      "run model.onnx --test-shape image:8,3,64,64 --repeat 20 --profile",
                      "run model.onnx --device opencl"}},
    [COMMAND_DEVICES] = {"devices", "", 0, "List the OpenCL devices", "GPUs come first.\n", {"devices"}},
    [COMMAND_RULES] = {"rules", "", 0, "List the rewrite rules", "They are tried in this order.\n", {"rules"}},
};

const Option options[OPTION_COUNT] = {
#define OPTION(field, name, kind, value, commands, summary) {name, value, commands, summary},
#include "api/options.def"
    {"json", NULL, FOR_EVERY_COMMAND, "Print one JSON object instead of text"},
    {"help", NULL, FOR_EVERY_COMMAND, "Show the help for this command"},
};
