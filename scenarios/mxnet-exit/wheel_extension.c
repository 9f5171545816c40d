// The least that mx.library.load() accepts: an extension with no operator, partitioner or graph pass.

#ifndef INTERFACE_VERSION
#define INTERFACE_VERSION 10 // MXNet 1.8
#endif

int _opVersion(void) {
    return INTERFACE_VERSION;
}

// Returns nonzero for success.
int initialize(int mxnet_version) {
    (void)mxnet_version;
    return 1;
}

static int none(void) {
    return 0;
}

#define DEFINE_AS_NONE(name) int name(void) __attribute__((alias("none")))

// How many of each kind there are.
DEFINE_AS_NONE(_opRegSize);
DEFINE_AS_NONE(_partRegSize);
DEFINE_AS_NONE(_passRegSize);
DEFINE_AS_NONE(_msgSize);

// MXNet insists on finding these, and has nothing to call them for.
DEFINE_AS_NONE(__declspec);
DEFINE_AS_NONE(_msgGet);
DEFINE_AS_NONE(_opCallCreateOpState);
DEFINE_AS_NONE(_opCallDestroyOpState);
DEFINE_AS_NONE(_opCallFCompute);
DEFINE_AS_NONE(_opCallFStatefulCompute);
DEFINE_AS_NONE(_opCallFree);
DEFINE_AS_NONE(_opCallInferSType);
DEFINE_AS_NONE(_opCallInferShape);
DEFINE_AS_NONE(_opCallInferType);
DEFINE_AS_NONE(_opCallMutateInputs);
DEFINE_AS_NONE(_opCallParseAttrs);
DEFINE_AS_NONE(_opRegGet);
DEFINE_AS_NONE(_partCallCreateSelector);
DEFINE_AS_NONE(_partCallFilter);
DEFINE_AS_NONE(_partCallReset);
DEFINE_AS_NONE(_partCallReviewSubgraph);
DEFINE_AS_NONE(_partCallSelect);
DEFINE_AS_NONE(_partCallSelectInput);
DEFINE_AS_NONE(_partCallSelectOutput);
DEFINE_AS_NONE(_partCallSupportedOps);
DEFINE_AS_NONE(_partRegGet);
DEFINE_AS_NONE(_partRegGetCount);
DEFINE_AS_NONE(_passCallGraphPass);
DEFINE_AS_NONE(_passRegGet);
