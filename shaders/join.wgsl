// The deeper tensor enlarged by 2, followed by the channels from across the network. A thread has one value.

@group(0) @binding(0) var<uniform> args: Join;
@group(0) @binding(1) var<storage, read> deeper: array<f32>;
@group(0) @binding(2) var<storage, read> across: array<f32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    let channel = index % args.output.pitch;
    let pixel = index / args.output.pitch;
    let sample = pixel / pixels_of(args.output);
    if sample >= args.samples {
        return;
    }
    var value = 0.0;
    if channel < args.deeper.channels {
        let row = sample * args.deeper.height + pixel / args.output.width % args.output.height / 2u;
        value = deeper[(row * args.deeper.width + pixel % args.output.width / 2u) * args.deeper.pitch + channel];
    } else if channel < args.output.channels {
        value = across[pixel * args.across.pitch + channel - args.deeper.channels];
    }
    output[index] = value;
}
