// Sums each sample's share of some gradients.

struct Args { samples: u32 }

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> shares: array<f32>;
@group(0) @binding(2) var<storage, read_write> total: array<f32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    let count = arrayLength(&total);
    if index < count {
        var sum = 0.0;
        for (var sample = 0u; sample < args.samples; sample++) {
            sum += shares[sample * count + index];
        }
        total[index] = sum;
    }
}
