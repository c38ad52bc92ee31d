refold_part(schema schema USES PkgConfig::PROTOBUF_C)
