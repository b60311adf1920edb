ENTRY(reset_handler)

MEMORY {
  FLASH (rx) : ORIGIN = FLASH_AT, LENGTH = 256K
  RAM (rw) : ORIGIN = RAM_AT, LENGTH = RAM_SIZE
}

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .note.gnu.build-id : { *(.note.gnu.build-id) } > FLASH
  .data : { *(.data*) } > RAM
  .bss : { _sbss = .; *(.bss*) . = ALIGN(4); _ebss = .; } > RAM
  _estack = ORIGIN(RAM) + LENGTH(RAM);
}
