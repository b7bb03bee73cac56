// What both per-pixel steps share. A thread has one position, and the including shader declares `values`.

struct Args { shape: Shape, samples: u32, centred: u32, eps: f32 }

@group(0) @binding(0) var<uniform> args: Args;

// The mean of the position that starts at `first`, and its reciprocal deviation.
fn statistics_at(first: u32) -> vec2f {
    let count = f32(args.shape.channels);
    var mean = 0.0;
    if args.centred != 0u {
        for (var channel = 0u; channel < args.shape.channels; channel++) {
            mean += values[first + channel] - values[first];
        }
        mean = values[first] + mean / count;
    }
    var squares = 0.0;
    for (var channel = 0u; channel < args.shape.channels; channel++) {
        squares += (values[first + channel] - mean) * (values[first + channel] - mean);
    }
    return vec2f(mean, inverseSqrt(squares / count + args.eps));
}
