// Dropout whose mask is a hash of the step's key, the layer and the value's place.

struct Args { shape: Shape, samples: u32, rate: f32, salt: u32 }

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> controls: array<f32>;
@group(0) @binding(2) var<storage, read_write> values: array<f32>;

fn mix_bits(input: u32) -> u32 {
    var bits = (input ^ (input >> 16u)) * 0x7feb352du;
    bits = (bits ^ (bits >> 15u)) * 0x846ca68bu;
    return bits ^ (bits >> 16u);
}

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    let pixel = index / args.shape.pitch;
    if pixel >= args.samples * pixels_of(args.shape) {
        return;
    }
    let key = mix_bits(mix_bits(u32(controls[DROPOUT_KEY])) ^ args.salt);
    let place = pixel * args.shape.channels + index % args.shape.pitch;
    let draw = f32(mix_bits(mix_bits(place) ^ key) >> 8u) / 16777216.0;
    values[index] *= select(1.0 / (1.0 - args.rate), 0.0, draw < args.rate);
}
