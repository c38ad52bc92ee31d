/* Device memory: a pool of buffers, and transfers. The functions that take a Backend are its members. */
#ifndef REFOLD_KERNELS_OPENCL_BUFFERS_H
#define REFOLD_KERNELS_OPENCL_BUFFERS_H

#include "kernels/opencl/device.h"

Status buffer_allocate(Backend *backend, Diag *diag, size_t size, void **buffer);
void buffer_release(Backend *backend, void *buffer);
Status buffer_upload(Backend *backend, Diag *diag, void *buffer, const void *host, size_t size);
Status buffer_download(Backend *backend, Diag *diag, void *host, void *buffer, size_t size);

/* Gives all memory back to the driver, whether released or not. */
void buffers_close(Device *device);

#endif
