// Each plane's mean, summed about its first value, and its variance, summed about the mean.

struct Args { shape: Shape, samples: u32 }

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> values: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> moments: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let plane = plane_of(at, args.shape, args.samples);
    let count = f32(pixels_of(args.shape));
    let first = values[plane.origin];
    var sum = vec4f();
    for (var index = plane.first; index < plane.end; index += ROWS * plane.pitch) {
        sum += values[index] - first;
    }
    let mean = first + column_sum(sum, at.local) / count;
    var squares = vec4f();
    for (var index = plane.first; index < plane.end; index += ROWS * plane.pitch) {
        let deviation = values[index] - mean;
        squares += deviation * deviation;
    }
    let variance = column_sum(squares, at.local) / count;
    if plane.leads {
        let cell = plane.sample * MOMENT_ROWS * plane.pitch + plane.column;
        moments[cell] = mean;
        moments[cell + plane.pitch] = variance;
    }
}
