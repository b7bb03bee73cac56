// Shares a join's gradient out to its two inputs. A thread has one value of each.

@group(0) @binding(0) var<uniform> args: Join;
@group(0) @binding(1) var<storage, read> above: array<f32>;
@group(0) @binding(2) var<storage, read_write> deeper: array<f32>;
@group(0) @binding(3) var<storage, read_write> across: array<f32>;

fn of_deeper(pixel: u32, channel: u32) -> f32 {
    let sample = pixel / pixels_of(args.deeper);
    let corner = 2u * vec2u(pixel % args.deeper.width, pixel / args.deeper.width % args.deeper.height);
    var sum = 0.0;
    for (var y = corner.y; y < min(corner.y + 2u, args.output.height); y++) {
        for (var x = corner.x; x < min(corner.x + 2u, args.output.width); x++) {
            sum += above[((sample * args.output.height + y) * args.output.width + x) * args.output.pitch + channel];
        }
    }
    return sum;
}

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    if index < args.samples * pixels_of(args.deeper) * args.deeper.pitch {
        let channel = index % args.deeper.pitch;
        var value = 0.0;
        if channel < args.deeper.channels {
            value = of_deeper(index / args.deeper.pitch, channel);
        }
        deeper[index] = value;
    }
    if index < args.samples * pixels_of(args.across) * args.across.pitch {
        let channel = index % args.across.pitch;
        var value = 0.0;
        if channel < args.across.channels {
            value = above[index / args.across.pitch * args.output.pitch + args.deeper.channels + channel];
        }
        across[index] = value;
    }
}
