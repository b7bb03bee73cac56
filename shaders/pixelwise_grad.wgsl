// The gradient of the per-pixel step, in place of its input. `cpu/pixelwise.rs` has the formula.

@group(0) @binding(1) var<storage, read> above: array<f32>;
@group(0) @binding(2) var<storage, read_write> values: array<f32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    if thread_of(at) >= args.samples * pixels_of(args.shape) {
        return;
    }
    let first = thread_of(at) * args.shape.pitch;
    let own = statistics_at(first);
    var sums = vec2f();
    for (var index = first; index < first + args.shape.channels; index++) {
        sums += above[index] * vec2f(f32(args.centred), (values[index] - own.x) * own.y * own.y);
    }
    let means = sums / f32(args.shape.channels);
    for (var index = first; index < first + args.shape.channels; index++) {
        values[index] = (above[index] - means.x - (values[index] - own.x) * means.y) * own.y;
    }
}
