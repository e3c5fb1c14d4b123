/* The functions that only succeed. Their callers pass arguments as HIP's header says, which is what is being tested. */
int standin_return(int result);

#define SUCCEED(name)                                                                                                  \
    int name(void);                                                                                                    \
    int name(void) { return standin_return(0); }
#define THREE(a, b, c) SUCCEED(hip##a) SUCCEED(hip##b) SUCCEED(hip##c)

// clang-format off
THREE(ThreadExchangeStreamCaptureMode, DeviceReset, HostRegister)
THREE(GraphDestroy, GraphLaunch, GraphExecKernelNodeSetParams)
THREE(EventRecord, EventSynchronize, StreamWaitEvent)
THREE(LaunchKernel_spt, LaunchCooperativeKernel, ExtLaunchKernel)
THREE(ConfigureCall, LaunchByPtr, ExtLaunchMultiKernelMultiDevice)
THREE(LaunchKernelExC, DrvLaunchKernelEx, ModuleLaunchCooperativeKernel)
THREE(Memcpy, MemcpyAsync, MemcpyWithStream)
THREE(MemcpyHtoDAsync, MemcpyDtoH, MemcpyPeerAsync)
THREE(MemcpyToSymbolAsync, Memcpy2DAsync, Memcpy2DToArrayAsync)
THREE(MemcpyParam2DAsync, Memcpy3DAsync, DrvMemcpy3DAsync)
THREE(Memset, MemsetD32Async, Memset2DAsync)
THREE(Free, FreeAsync, HostFree)
// clang-format on
