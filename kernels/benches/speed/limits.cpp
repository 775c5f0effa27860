// The limits for a call on the GPU: the driver's launch, and cuSPARSELt on a kept plan, each with
// an output that is used again. It answers each line of its input with one number. The arguments
// are the seconds of a turn, and of the shortest batch.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include <cuda.h>
#include <cusparseLt.h>

#define CHECK(call) check(static_cast<int>(call), #call)

namespace {

void check(int status, const char *call) {
    if (status != 0) {
        std::cerr << call << " failed with status " << status << '\n';
        std::exit(1);
    }
}

// out[i] = a[i] + b[i], four floats to a thread. What goes before and between the two halves
// depends on the launch.
constexpr char ADD_HEAD[] = R"(
.address_size 64
.visible .entry add(.param .u64 a, .param .u64 b, .param .u64 out) {
    .reg .u32 %thread;
    .reg .u64 %at, %a, %b, %out;
    .reg .f32 %x<4>, %y<4>;
)";
constexpr char ADD_BODY[] = R"(
    mov.u32 %thread, %tid.x;
    mul.wide.u32 %at, %thread, 16;
    ld.param.u64 %a, [a];
    ld.param.u64 %b, [b];
    ld.param.u64 %out, [out];
    add.u64 %a, %a, %at;
    add.u64 %b, %b, %at;
    add.u64 %out, %out, %at;
    ld.global.v4.f32 {%x0, %x1, %x2, %x3}, [%a];
    ld.global.v4.f32 {%y0, %y1, %y2, %y3}, [%b];
    add.f32 %x0, %x0, %y0;
    add.f32 %x1, %x1, %y1;
    add.f32 %x2, %x2, %y2;
    add.f32 %x3, %x3, %y3;
    st.global.v4.f32 [%out], {%x0, %x1, %x2, %x3};
    ret;
})";

// Device memory that holds random bf16 values, spread as the benchmark's are.
class Memory {
    CUdeviceptr address = 0;

  public:
    explicit Memory(size_t bytes) {
        static std::minstd_rand generator;
        std::uniform_real_distribution<float> spread(-1.5F, 2.5F);
        std::vector<uint16_t> values(bytes / 2 + 1);
        for (uint16_t &value : values) {
            const float wide = spread(generator);
            uint32_t bits = 0;
            std::memcpy(&bits, &wide, sizeof bits);
            value = static_cast<uint16_t>(bits >> 16);
        }
        CHECK(cuMemAlloc(&address, 2 * values.size()));
        CHECK(cuMemcpyHtoD(address, values.data(), 2 * values.size()));
    }
    Memory(const Memory &) = delete;
    ~Memory() { cuMemFree(address); }

    void *get() const { return reinterpret_cast<void *>(address); }
};

// An early one is a programmatic dependent launch, which GPUs have from Hopper on.
class Launch {
    CUfunction add = nullptr;
    Memory a{4096}, b{4096}, out{4096};
    bool is_early;

  public:
    explicit Launch(bool is_early) : is_early(is_early) {
        const std::string ptx = std::string(".version 7.8\n.target ") +
                                (is_early ? "sm_90" : "sm_75") + ADD_HEAD +
                                (is_early ? "griddepcontrol.wait;" : "") + ADD_BODY;
        CUmodule module = nullptr;
        CHECK(cuModuleLoadData(&module, ptx.c_str()));
        CHECK(cuModuleGetFunction(&add, module, "add"));
    }

    void operator()() const {
        void *addresses[] = {a.get(), b.get(), out.get()};
        void *parameters[] = {&addresses[0], &addresses[1], &addresses[2]};
        if (!is_early) {
            CHECK(cuLaunchKernel(add, 1, 1, 1, 256, 1, 1, 0, nullptr, parameters, nullptr));
            return;
        }
        CUlaunchAttribute early{};
        early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        early.value.programmaticStreamSerializationAllowed = 1;
        const CUlaunchConfig config{1, 1, 1, 256, 1, 1, 0, nullptr, &early, 1};
        CHECK(cuLaunchKernelEx(&config, add, parameters, nullptr));
    }
};

// c = a b in bf16, where a is m × k and has the 2:4 pattern.
class Sparse {
    static constexpr float ONE = 1, ZERO = 0;
    cusparseLtHandle_t handle{};
    cusparseLtMatDescriptor_t a_shape{}, b_shape{}, c_shape{};
    cusparseLtMatmulDescriptor_t product{};
    cusparseLtMatmulAlgSelection_t selection{};
    cusparseLtMatmulPlan_t plan{};
    Memory b, c;
    std::unique_ptr<Memory> compressed, workspace;

    void make_workspace() {
        size_t bytes = 0;
        CHECK(cusparseLtMatmulGetWorkspace(&handle, &plan, &bytes));
        workspace = std::make_unique<Memory>(bytes);
    }

  public:
    Sparse(int64_t m, int64_t k, int64_t n) : b(2 * k * n), c(2 * m * n) {
        constexpr auto PLAIN = CUSPARSE_OPERATION_NON_TRANSPOSE;
        constexpr auto ROWS = CUSPARSE_ORDER_ROW;
        CHECK(cusparseLtInit(&handle));
        CHECK(cusparseLtStructuredDescriptorInit(&handle, &a_shape, m, k, k, 16, CUDA_R_16BF, ROWS,
                                                 CUSPARSELT_SPARSITY_50_PERCENT));
        CHECK(cusparseLtDenseDescriptorInit(&handle, &b_shape, k, n, n, 16, CUDA_R_16BF, ROWS));
        CHECK(cusparseLtDenseDescriptorInit(&handle, &c_shape, m, n, n, 16, CUDA_R_16BF, ROWS));
        CHECK(cusparseLtMatmulDescriptorInit(&handle, &product, PLAIN, PLAIN, &a_shape, &b_shape,
                                             &c_shape, &c_shape, CUSPARSE_COMPUTE_32F));
        CHECK(cusparseLtMatmulAlgSelectionInit(&handle, &selection, &product,
                                               CUSPARSELT_MATMUL_ALG_DEFAULT));
        CHECK(cusparseLtMatmulPlanInit(&handle, &plan, &product, &selection));

        size_t bytes = 0, buffer_bytes = 0;
        CHECK(cusparseLtSpMMACompressedSize(&handle, &plan, &bytes, &buffer_bytes));
        compressed = std::make_unique<Memory>(bytes);
        const Memory a(2 * m * k), buffer(buffer_bytes);
        CHECK(cusparseLtSpMMAPrune(&handle, &product, a.get(), a.get(),
                                   CUSPARSELT_PRUNE_SPMMA_STRIP, nullptr));
        CHECK(cusparseLtSpMMACompress(&handle, &plan, a.get(), compressed->get(), buffer.get(),
                                      nullptr));
        make_workspace();
        CHECK(cusparseLtMatmulSearch(&handle, &plan, &ONE, compressed->get(), b.get(), &ZERO,
                                     c.get(), c.get(), workspace->get(), nullptr, 0));
        make_workspace();
    }

    void operator()() const {
        CHECK(cusparseLtMatmul(&handle, &plan, &ONE, compressed->get(), b.get(), &ZERO, c.get(),
                               c.get(), workspace->get(), nullptr, 0));
    }
};

double now() {
    const auto time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(time).count();
}

struct Timer {
    double turn, shortest_batch;

    // The median seconds of a call, over batches that fill a turn.
    template <class Call> double seconds(const Call &call) const {
        std::vector<double> times;
        int calls = 1;
        for (const double end = now() + turn; now() < end || times.size() < 3;) {
            const double start = now();
            for (int i = 0; i < calls; i++) {
                call();
            }
            CHECK(cuStreamSynchronize(nullptr));
            const double spent = now() - start;
            if (spent < shortest_batch) {
                calls *= 2;
            } else {
                times.push_back(spent / calls);
            }
        }
        std::sort(times.begin(), times.end());
        return times[times.size() / 2];
    }
};

} // namespace

int main(int count, char **arguments) {
    if (count != 3) {
        return 2;
    }
    const Timer timer{std::atof(arguments[1]), std::atof(arguments[2])};
    CUdevice device = 0;
    CUcontext context = nullptr;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));

    int major = 0;
    CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    const Launch plain(false), early(major >= 9);
    std::unique_ptr<Sparse> sparse;
    std::cout << "ready" << std::endl;
    for (std::string question; std::cin >> question;) {
        double answer = 0;
        if (int64_t m = 0, k = 0, n = 0; question == "plan" && std::cin >> m >> k >> n) {
            sparse = std::make_unique<Sparse>(m, k, n);
        } else if (question == "sparse" && sparse) {
            answer = timer.seconds(*sparse);
        } else if (question == "plain" || question == "early") {
            answer = timer.seconds(question == "plain" ? plain : early);
        } else {
            return 2;
        }
        std::cout << answer << std::endl;
    }
}
