// Masks the gradient by the ReLU, then sums dy and dy (x - m) over each plane.

struct Args { shape: Shape, samples: u32, relu: u32 }

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read> moments: array<vec4f>;
@group(0) @binding(3) var<storage, read> output: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> gradient: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> sums: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let plane = plane_of(at, args.shape, args.samples);
    let mean = moments[plane.sample * MOMENT_ROWS * plane.pitch + plane.column];
    var plain = vec4f();
    var weighted = vec4f();
    for (var index = plane.first; index < plane.end; index += ROWS * plane.pitch) {
        var passed = gradient[index];
        if args.relu != 0u {
            passed = select(vec4f(), passed, output[index] > vec4f());
            gradient[index] = passed;
        }
        plain += passed;
        weighted += passed * (values[index] - mean);
    }
    plain = column_sum(plain, at.local);
    weighted = column_sum(weighted, at.local);
    if plane.leads {
        let cell = plane.sample * SUM_ROWS * plane.pitch + plane.column;
        sums[cell] = plain;
        sums[cell + plane.pitch] = weighted;
    }
}
