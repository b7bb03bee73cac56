// Counts each plane's values above 0.

struct Args { shape: Shape, samples: u32 }

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> output: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> counts: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let plane = plane_of(at, args.shape, args.samples);
    var count = vec4f();
    for (var index = plane.first; index < plane.end; index += ROWS * plane.pitch) {
        count += vec4f(output[index] > vec4f());
    }
    let total = column_sum(count, at.local);
    if plane.leads {
        counts[plane.sample * plane.pitch + plane.column] = total;
    }
}
