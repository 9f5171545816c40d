// An event that keeps a numpy array alive until the device has finished with it.
#define CL_TARGET_OPENCL_VERSION 120
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <CL/cl.h>
#include <pybind11/pybind11.h>

#include <numpy/arrayobject.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace py = pybind11;

namespace {

void check(cl_int status, const char *call) {
    if (status != CL_SUCCESS)
        throw std::runtime_error(std::string(call) + " failed with " + std::to_string(status));
}

class NannyEvent {
  public:
    NannyEvent(cl_event event, PyArrayObject *ward) : event_(event), ward_(ward) {
        Py_INCREF(ward_);
    }
    NannyEvent(const NannyEvent &) = delete;
    NannyEvent &operator=(const NannyEvent &) = delete;

    // The transfer may still be reading the array, and other threads should run while we wait for it.
    ~NannyEvent() {
        PyThreadState *state = PyEval_SaveThread();
        clWaitForEvents(1, &event_);
        clReleaseEvent(event_);
        PyEval_RestoreThread(state);
        Py_DECREF(ward_);
    }

    void wait() {
        py::gil_scoped_release released;
        check(clWaitForEvents(1, &event_), "clWaitForEvents");
    }

    // As in PyOpenCL, the call comes from a thread of its own: the driver's threads must not block.
    void set_callback(cl_int status, py::object callback) {
        if (status != CL_COMPLETE)
            throw py::value_error("set_callback() knows only CL_COMPLETE");
        check(clRetainEvent(event_), "clRetainEvent");
        std::thread([event = event_, function = callback.release().ptr()] {
            clWaitForEvents(1, &event);
            clReleaseEvent(event);
            PyGILState_STATE state = PyGILState_Ensure();
            PyObject *result = PyObject_CallFunction(function, "i", CL_COMPLETE);
            if (!result)
                PyErr_WriteUnraisable(function);
            Py_XDECREF(result);
            Py_DECREF(function);
            PyGILState_Release(state);
        }).detach();
    }

  private:
    cl_event event_;
    PyArrayObject *ward_;
};

cl_device_id find_device(size_t platform_index, size_t device_index) {
    cl_uint count = 0;
    check(clGetPlatformIDs(0, nullptr, &count), "clGetPlatformIDs");
    std::vector<cl_platform_id> platforms(count);
    check(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
    cl_platform_id platform = platforms.at(platform_index);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count), "clGetDeviceIDs");
    std::vector<cl_device_id> devices(count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr), "clGetDeviceIDs");
    return devices.at(device_index);
}

// An in-order queue with one buffer on the device.
class Queue {
  public:
    Queue(size_t platform_index, size_t device_index, size_t size) {
        cl_device_id device = find_device(platform_index, device_index);
        cl_int status = CL_SUCCESS;
        context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
        check(status, "clCreateContext");
        queue_ = clCreateCommandQueue(context_, device, 0, &status);
        check(status, "clCreateCommandQueue");
        buffer_ = clCreateBuffer(context_, CL_MEM_READ_WRITE, size, nullptr, &status);
        check(status, "clCreateBuffer");
    }
    Queue(const Queue &) = delete;
    Queue &operator=(const Queue &) = delete;

    ~Queue() {
        clReleaseMemObject(buffer_);
        clReleaseCommandQueue(queue_);
        clReleaseContext(context_);
    }

    std::unique_ptr<NannyEvent> write(py::handle source) {
        auto *array = reinterpret_cast<PyArrayObject *>(source.ptr());
        if (!PyArray_Check(source.ptr()) || !PyArray_IS_C_CONTIGUOUS(array))
            throw py::type_error("write() takes a contiguous numpy array");
        cl_event event = nullptr;
        check(clEnqueueWriteBuffer(queue_, buffer_, CL_FALSE, 0, PyArray_NBYTES(array), PyArray_DATA(array),
                                   0, nullptr, &event),
              "clEnqueueWriteBuffer");
        return std::make_unique<NannyEvent>(event, array);
    }

  private:
    cl_context context_;
    cl_command_queue queue_;
    cl_mem buffer_;
};

#ifdef UNTRACK_FIRST
destructor pybind11_dealloc;

void untrack_and_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    pybind11_dealloc(self);
}
#endif

} // namespace

PYBIND11_MODULE(nanny, module) {
    if (_import_array() < 0)
        throw py::error_already_set();
    // dynamic_attr() gives instances a __dict__, and so has the collector track them.
    py::class_<NannyEvent> event(module, "NannyEvent", py::dynamic_attr());
    event.def("wait", &NannyEvent::wait).def("set_callback", &NannyEvent::set_callback);
#ifdef UNTRACK_FIRST
    auto *type = reinterpret_cast<PyTypeObject *>(event.ptr());
    pybind11_dealloc = type->tp_dealloc;
    type->tp_dealloc = untrack_and_dealloc;
#endif
    py::class_<Queue>(module, "Queue").def(py::init<size_t, size_t, size_t>()).def("write", &Queue::write);
}
