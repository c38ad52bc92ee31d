#include "formats/mistakes.h"

#include <string.h>

#define SIGNATURE(offset, bytes) offset, bytes, sizeof(bytes) - 1

typedef struct Mistake {
    size_t offset;
    const char *signature;
    size_t length;
    const char *message;
} Mistake;

static const char web_page[] = "is a web page, not a model; download the raw file";
static const char archive[] = "is a compressed archive; unpack it first";

static const Mistake mistakes[] = {
    {SIGNATURE(0, "version https://git-lfs"), "is a Git LFS pointer; fetch the real file with 'git lfs pull'"},
    {SIGNATURE(0, "PK\3\4"), "is a PyTorch checkpoint or another zip archive; export the model with torch.onnx.export"},
    {SIGNATURE(0, "\x80\2"), "is a PyTorch checkpoint or another pickle; export the model with torch.onnx.export"},
    {SIGNATURE(0, "\x80\4\x95"), "is a pickle, such as a training checkpoint; export the model for inference"},
    {SIGNATURE(4, "\0\0\0\0{\""), "is a safetensors file, which has weights but no graph; export the model to ONNX"},
    {SIGNATURE(0, "GGUF"), "is a GGUF file; only ONNX and Paddle models are supported"},
    {SIGNATURE(4, "TFL3"), "is a TensorFlow Lite model; convert it to ONNX"},
    {SIGNATURE(4, "ORTM"), "is in ONNX Runtime's own format; give the .onnx file that it was made from"},
    {SIGNATURE(0, "\x89HDF"), "is an HDF5 file, such as a Keras model; convert it to ONNX"},
    {SIGNATURE(0, "\x93NUMPY"), "is a NumPy array, not a model"},
    {SIGNATURE(0, "\x1f\x8b"), archive},
    {SIGNATURE(0, "\3757zXZ"), archive},
    {SIGNATURE(0, "<!DOCTYPE"), web_page},
    {SIGNATURE(0, "<!doctype"), web_page},
    {SIGNATURE(0, "<html"), web_page},
};

const char *mistaken_file(MappedFile file)
{
    if (!file.size)
        return "is empty";
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const Mistake *mistake = &mistakes[i];
        if (file.size >= mistake->offset + mistake->length &&
            memcmp(file.bytes + mistake->offset, mistake->signature, mistake->length) == 0)
            return mistake->message;
    }
    return NULL;
}
