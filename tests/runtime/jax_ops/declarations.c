/* The launcher declares what it needs of XLA by itself. Here each declaration meets jaxlib's
 * header, which is C++ in parts. */
#include <xla/ffi/api/c_api.h>

#include <type_traits>

#include "../../../python/cubinet_runtime/native/xla/ffi.h"

#define SAME(ours, theirs) static_assert((size_t)(ours) == (size_t)(theirs), #ours)
#define FIELD(Ours, ours, Theirs, theirs)                           \
    SAME(offsetof(Ours, ours), offsetof(XLA_FFI_##Theirs, theirs)); \
    SAME(sizeof(((Ours *)0)->ours), sizeof(((XLA_FFI_##Theirs *)0)->theirs))
#define HEAD(Ours, Theirs)                  \
    FIELD(Ours, size, Theirs, struct_size); \
    FIELD(Ours, extension, Theirs, extension_start)

/* JAX 0.11 has another name for this struct than 0.10. */
typedef std::remove_pointer<decltype(XLA_FFI_CallFrame::extension_start)>::type XLA_FFI_Link;

SAME(XLA_MAJOR, XLA_FFI_API_MAJOR);
static_assert(XLA_OLDEST_MINOR <= XLA_FFI_API_MINOR, "XLA_OLDEST_MINOR");
SAME(XLA_METADATA, XLA_FFI_Extension_Metadata);
SAME(XLA_BUFFER, XLA_FFI_ArgType_BUFFER);
SAME(XLA_BUFFER, XLA_FFI_RetType_BUFFER);
SAME(XLA_ARRAY, XLA_FFI_AttrType_ARRAY);
SAME(XLA_STRING, XLA_FFI_AttrType_STRING);
SAME(XLA_INT64, XLA_FFI_DataType_S64);
SAME(XLA_CAPTURABLE, XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE);
SAME(XLA_UNKNOWN, XLA_FFI_Error_Code_UNKNOWN);

HEAD(XlaVersion, Api_Version);
FIELD(XlaVersion, major, Api_Version, major_version);
FIELD(XlaVersion, minor, Api_Version, minor_version);
SAME(sizeof(XlaVersion), XLA_FFI_Api_Version_STRUCT_SIZE);

FIELD(XlaMetadata, size, Metadata, struct_size);
FIELD(XlaMetadata, version, Metadata, api_version);
FIELD(XlaMetadata, traits, Metadata, traits);

FIELD(XlaExtension, size, Link, struct_size);
FIELD(XlaExtension, kind, Link, type);
FIELD(XlaExtension, next, Link, next);
FIELD(XlaExtension, metadata, Metadata_Extension, metadata);

HEAD(XlaErrorRequest, Error_Create_Args);
FIELD(XlaErrorRequest, message, Error_Create_Args, message);
FIELD(XlaErrorRequest, code, Error_Create_Args, errc);
SAME(XLA_SIZE(XlaErrorRequest, code), XLA_FFI_Error_Create_Args_STRUCT_SIZE);

HEAD(XlaStreamRequest, Stream_Get_Args);
FIELD(XlaStreamRequest, context, Stream_Get_Args, ctx);
FIELD(XlaStreamRequest, stream, Stream_Get_Args, stream);
SAME(sizeof(XlaStreamRequest), XLA_FFI_Stream_Get_Args_STRUCT_SIZE);

HEAD(XlaApi, Api);
FIELD(XlaApi, version, Api, api_version);
FIELD(XlaApi, make_error, Api, XLA_FFI_Error_Create);
FIELD(XlaApi, get_stream, Api, XLA_FFI_Stream_Get);

HEAD(XlaBuffer, Buffer);
FIELD(XlaBuffer, data, Buffer, data);
FIELD(XlaBuffer, rank, Buffer, rank);
FIELD(XlaBuffer, shape, Buffer, dims);

HEAD(XlaBuffers, Args);
FIELD(XlaBuffers, count, Args, size);
FIELD(XlaBuffers, kinds, Args, types);
FIELD(XlaBuffers, buffers, Args, args);
FIELD(XlaBuffers, count, Rets, size);
FIELD(XlaBuffers, kinds, Rets, types);
FIELD(XlaBuffers, buffers, Rets, rets);

FIELD(XlaString, text, ByteSpan, ptr);
FIELD(XlaString, length, ByteSpan, len);
FIELD(XlaArray, dtype, Array, dtype);
FIELD(XlaArray, count, Array, size);
FIELD(XlaArray, words, Array, data);

HEAD(XlaAttributes, Attrs);
FIELD(XlaAttributes, count, Attrs, size);
FIELD(XlaAttributes, kinds, Attrs, types);
FIELD(XlaAttributes, names, Attrs, names);
FIELD(XlaAttributes, values, Attrs, attrs);
SAME(sizeof(int), sizeof(XLA_FFI_ArgType));
SAME(sizeof(int), sizeof(XLA_FFI_RetType));
SAME(sizeof(int), sizeof(XLA_FFI_AttrType));

HEAD(XlaFrame, CallFrame);
FIELD(XlaFrame, api, CallFrame, api);
FIELD(XlaFrame, context, CallFrame, ctx);
FIELD(XlaFrame, operands, CallFrame, args);
FIELD(XlaFrame, results, CallFrame, rets);
FIELD(XlaFrame, attributes, CallFrame, attrs);
SAME(sizeof(XlaFrame), XLA_FFI_CallFrame_STRUCT_SIZE);
