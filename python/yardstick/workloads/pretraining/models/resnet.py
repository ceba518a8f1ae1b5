"""ResNet-50 (v1.5, 1,000 classes), for memory probes."""

from torch import Tensor, nn

CLASSES = 1000
IMAGE_SHAPE = (3, 224, 224)


def _convolve(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = 4 * width
        self.body = nn.Sequential(
            _convolve(inputs, width, 1),
            nn.ReLU(inplace=True),
            _convolve(width, width, 3, stride),
            nn.ReLU(inplace=True),
            _convolve(width, outputs, 1),
        )
        self.skip = nn.Identity() if inputs == outputs else _convolve(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.skip(x)).relu_()


class ResNet50(nn.Module):
    runs_in_bf16 = True

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = [_convolve(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
        channels = 64
        for width, depth, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
            for index in range(depth):
                layers.append(Bottleneck(channels, width, stride if index == 0 else 1))
                channels = 4 * width
        self.features = nn.Sequential(*layers)
        self.fc = nn.Linear(channels, CLASSES)

    def forward(self, images: Tensor) -> Tensor:
        # The stem and `fc` may each be stored in either precision.
        pooled = self.features(images.to(next(self.parameters()).dtype)).mean((2, 3))
        return self.fc(pooled.to(self.fc.weight.dtype))
