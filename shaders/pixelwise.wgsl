// Standardizes each position over its own channels.

@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    if thread_of(at) >= args.samples * pixels_of(args.shape) {
        return;
    }
    let first = thread_of(at) * args.shape.pitch;
    let own = statistics_at(first);
    for (var channel = 0u; channel < args.shape.pitch; channel++) {
        output[first + channel] = select(0.0, (values[first + channel] - own.x) * own.y, channel < args.shape.channels);
    }
}
