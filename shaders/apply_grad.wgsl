// dx = A dy + p (x - m) + q, in place of x.

struct Args { shape: Shape, samples: u32 }

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> above: array<vec4f>;
@group(0) @binding(2) var<storage, read> slopes: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> values: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    let pitch = args.shape.pitch / 4u;
    let sample = index / (pixels_of(args.shape) * pitch);
    if sample >= args.samples {
        return;
    }
    let cell = sample * SLOPE_ROWS * pitch + index % pitch;
    let through_statistics = (values[index] - slopes[cell]) * slopes[cell + 2u * pitch] + slopes[cell + 3u * pitch];
    values[index] = above[index] * slopes[cell + pitch] + through_statistics;
}
