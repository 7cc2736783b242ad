from tests.emulator.fixtures import device as device
from tests.emulator.fixtures import old_device as old_device
